// Spends three quarters of its work in one function, on goroutines that the runtime preempts.
package main

import "sync"

//go:noinline
func mix(rounds int) (state uint64) {
	for round := 0; round < rounds; round++ {
		state = state*6364136223846793005 + 1
	}
	return
}

//go:noinline
func three() { mix(300_000_000) }

//go:noinline
func one() { mix(100_000_000) }

func main() {
	var group sync.WaitGroup
	for _, work := range []func(){three, one} {
		group.Add(1)
		go func(work func()) { work(); group.Done() }(work)
	}
	group.Wait()
}
