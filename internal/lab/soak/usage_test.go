package soak

import (
	"fmt"
	"os"
	"runtime"

	"github.com/retrykit/retrykit/internal/testutil"
)

// heapSlack covers what the runtime keeps after a burst, such as the records
// of finished goroutines. In the full run it is about 10 bytes a call.
const heapSlack = 2 << 20

// A usage is what the process holds at one moment.
type usage struct {
	goroutines  int
	descriptors int // 0 on a system that does not list them
	heap        int64
}

func measure() usage {
	heap := testutil.Heap()
	descriptors, _ := os.ReadDir("/dev/fd")
	return usage{goroutines: runtime.NumGoroutine(), descriptors: len(descriptors), heap: heap}
}

func (u usage) within(start usage) bool {
	return u.goroutines <= start.goroutines && u.descriptors <= start.descriptors && u.heap <= start.heap+heapSlack
}

func (u usage) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, %d KiB of heap", u.goroutines, u.descriptors, u.heap>>10)
}
