// The phases that go through C.
package main

// void c_spins(void);
// void c_takes_frame_pointer(void);
// void c_takes_it_too(void);
// void c_calls_back(void);
import "C"

import (
	"os"
	"time"
)

func init() {
	phases = append(phases, callsC, callsGreedyC, isCalledBack)
	if len(os.Args) > 2 {
		phases = []func(){takesTurns}
	}
}

// Both callers have their frames at the same addresses.
func takesTurns() {
	turn, _ := time.ParseDuration(os.Args[2])
	repeat(callsGreedyC, turn)
	repeat(callsOtherGreedyC, turn)
}

//go:noinline
func callsOtherGreedyC() { C.c_takes_it_too() }

//go:noinline
func callsC() { C.c_spins() }

//go:noinline
func callsGreedyC() { C.c_takes_frame_pointer() }

//go:noinline
func isCalledBack() { C.c_calls_back() }

//export goCallback
func goCallback() { leaf() }
