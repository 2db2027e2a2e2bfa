// The phases that go through C.
package main

// void c_spins(void);
// void c_takes_frame_pointer(void);
// void c_calls_back(void);
import "C"

func init() { phases = append(phases, callsC, callsGreedyC, isCalledBack) }

//go:noinline
func callsC() { C.c_spins() }

//go:noinline
func callsGreedyC() { C.c_takes_frame_pointer() }

//go:noinline
func isCalledBack() { C.c_calls_back() }

//export goCallback
func goCallback() { leaf() }
