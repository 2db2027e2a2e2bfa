// Each phase makes Go leave the goroutine's stack in another way, for as many milliseconds as the
// first argument says.
package main

import (
	"os"
	"runtime"
	"time"
)

var (
	sink    uint64
	callers [16]uintptr
	kept    []byte
	phases  = []func(){spins, tracesBack, allocates, readsClock}
)

func inlinedStep(value uint64) uint64 { return value*value>>3 + 7 }

//go:noinline
func leaf() {
	for i := 0; i < 20000; i++ {
		sink = inlinedStep(sink)
	}
}

//go:noinline
func spins() { leaf() }

//go:noinline
func tracesBack() {
	for i := 0; i < 100; i++ {
		sink += uint64(runtime.Callers(0, callers[:]))
	}
}

//go:noinline
func allocates() {
	for i := 0; i < 100; i++ {
		kept = make([]byte, 40000)
	}
}

//go:noinline
func readsClock() {
	for i := 0; i < 1000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

//go:noinline
func repeat(phase func(), length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); {
		phase()
	}
}

func main() {
	length, _ := time.ParseDuration(os.Args[1] + "ms")
	for _, phase := range phases {
		repeat(phase, length)
	}
}
