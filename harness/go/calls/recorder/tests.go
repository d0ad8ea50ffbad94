package recorder

import (
	"context"
	"runtime/pprof"
	"sync"
	"unsafe"
)

const spent = -1

type test struct {
	name string
	sync.Mutex
	counts map[*Place]int
}

var (
	noTest = &test{counts: map[*Place]int{}}
	// By the profiler's labels, which are all that a goroutine inherits from the one that starts it.
	testsByLabels sync.Map
)

//go:linkname labels runtime/pprof.runtime_getProfLabel
func labels() unsafe.Pointer

func testWith(labels unsafe.Pointer) *test {
	if found, ok := testsByLabels.Load(labels); ok {
		return found.(*test)
	}
	return noTest
}

// Test says that this goroutine, and those that it starts, run the named test.
func Test(name string) {
	if testWith(labels()).name != name {
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("test", name)))
		testsByLabels.Store(labels(), &test{name: name, counts: map[*Place]int{}})
	}
}

// Subtest is Test for a function that is given a *testing.T, which may be nil or a blank one.
func Subtest(t interface{ Name() string }) {
	defer func() { recover() }()
	if name := t.Name(); name != "" {
		Test(name)
	}
}

// count is `spent` once the place is recorded no more.
func (t *test) count(place *Place) int {
	t.Lock()
	defer t.Unlock()
	if count := t.counts[place]; count > 0 && count%place.Limit == 0 {
		answer := extend(place, count)
		write(t, answer)
		if answer != "more" {
			t.counts[place] = spent
		}
	}
	if t.counts[place] == spent {
		return spent
	}
	t.counts[place]++
	return t.counts[place]
}
