package recorder

import (
	"os"
	"sync"
)

// Whether a place may go on past a batch of calls in one test. `harness/calls.md` has the rule.
const (
	batch             = 50
	mostCalls         = 1000
	mostExtensions    = 1000
	mostExtendedBytes = 2 << 20
	bytesBetweenLooks = 16 << 10
)

var room struct {
	sync.Mutex
	extensions int
	nextLook   int64
}

func bytesOfAllProcesses() (sum int64) {
	files, _ := os.ReadDir(callsFolder)
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			sum += info.Size()
		}
	}
	return sum
}

// extend gives the line that says whether it may.
func extend(place *Place, count int) string {
	if place.Limit < batch || count >= mostCalls {
		return "cut"
	}
	room.Lock()
	defer room.Unlock()
	if written := writtenBytes.Load(); room.extensions < mostExtensions && written >= room.nextLook {
		room.nextLook = written + bytesBetweenLooks
		if bytesOfAllProcesses() >= mostExtendedBytes {
			room.extensions = mostExtensions
		}
	}
	if room.extensions == mostExtensions {
		return "cut\tearly"
	}
	room.extensions++
	return "more"
}
