package soak

import (
	"fmt"
	"os"
	"runtime"
)

// heapSlack covers what the runtime keeps after a burst, such as the records
// of finished goroutines. In the full run it is about 10 bytes a call.
const heapSlack = 2 << 20

// A usage is what the process holds at one moment.
type usage struct {
	goroutines  int
	descriptors int // 0 on a system that does not list them
	heap        uint64
}

func measure() usage {
	runtime.GC()
	runtime.GC() // a sync.Pool takes two to empty
	var mem runtime.MemStats
	runtime.ReadMemStats(&mem)
	descriptors, _ := os.ReadDir("/dev/fd")
	return usage{goroutines: runtime.NumGoroutine(), descriptors: len(descriptors), heap: mem.HeapAlloc}
}

func (u usage) within(start usage) bool {
	return u.goroutines <= start.goroutines && u.descriptors <= start.descriptors && u.heap <= start.heap+heapSlack
}

func (u usage) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, %d KiB of heap", u.goroutines, u.descriptors, u.heap>>10)
}
