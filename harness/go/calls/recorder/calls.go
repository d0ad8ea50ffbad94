// Package recorder is what rewritten code calls. It stands beside a call and never around it, so a package sees the
// same callers on its stack.
package recorder

import (
	"strings"
	"sync/atomic"
	"unsafe"
)

type Place struct {
	JSON   string
	Module string
	Limit  int
	// The snapshots of the arguments that are known from the source, and "" for each of the others.
	Written []string
	// The labels of the test in which it last reached its limit.
	spentIn unsafe.Pointer
}

// A nil Call is one that is not recorded.
type Call struct {
	place     *Place
	test      *test
	arguments []any
	before    []string
}

var unlabelled byte

func Enter(place *Place) *Call {
	current := labels()
	if current == nil {
		current = unsafe.Pointer(&unlabelled)
	}
	if atomic.LoadPointer(&place.spentIn) == current {
		return nil
	}
	test := testWith(current)
	count := test.count(place)
	if count == 1 && place.Module != "" {
		Use(place.Module)
	}
	if count != spent && writtenBytes.Load() < mostBytes {
		return &Call{place: place, test: test}
	}
	atomic.StorePointer(&place.spentIn, current)
	return nil
}

// Take starts a call of the repository's function. Its arguments serve only to pair calls, so a glance is enough.
func (c *Call) Take(arguments ...any) { c.before = snapshots(arguments, mostValues/8) }

func (c *Call) Return(results ...any) {
	outcome := "null"
	if taken := snapshots(results, mostValues); len(taken) == 1 {
		outcome = taken[0]
	} else if len(taken) > 1 {
		outcome = list(taken)
	}
	before, after := c.withWritten(c.before), c.withWritten(snapshots(c.arguments, mostValues))
	if after == before || c.arguments == nil {
		after = ""
	}
	write(c.test, "call", c.place.JSON, before, outcome, after)
}

// Hand ends a callback.
func (c *Call) Hand(arguments ...any) {
	write(c.test, "call", c.place.JSON, "[]", list(snapshots(arguments, mostValues)), "")
}

func (c *Call) withWritten(taken []string) string {
	var all []string
	for _, one := range c.place.Written {
		if one == "" && len(taken) > 0 {
			one, taken = taken[0], taken[1:]
		}
		all = append(all, one)
	}
	return list(append(all, taken...))
}

func list(items []string) string { return "[" + strings.Join(items, ",") + "]" }

// Begin also keeps the call in a variable of the caller's, where Argument finds it.
func Begin(kept **Call, place *Place) *Call {
	*kept = Enter(place)
	return *kept
}

func Argument[T any](kept **Call, value T) T {
	if c := *kept; c != nil {
		c.arguments = append(c.arguments, value)
		c.before = append(c.before, snapshots([]any{value}, mostValues)...)
	}
	return value
}

func End0(c *Call) {
	if c != nil {
		c.Return()
	}
}

func End1[A any](c *Call, a A) A {
	if c != nil {
		c.Return(a)
	}
	return a
}

// Several results can only be a function's sole arguments, so they are packed first.
type packed[A, B, C, D any] struct {
	a A
	b B
	c C
	d D
}

func Pack2[A, B any](a A, b B) packed[A, B, bool, bool] { return Pack4(a, b, false, false) }

func Pack3[A, B, C any](a A, b B, c C) packed[A, B, C, bool] { return Pack4(a, b, c, false) }

func Pack4[A, B, C, D any](a A, b B, c C, d D) packed[A, B, C, D] {
	return packed[A, B, C, D]{a, b, c, d}
}

func End2[A, B any](c *Call, p packed[A, B, bool, bool]) (A, B) {
	if c != nil {
		c.Return(p.a, p.b)
	}
	return p.a, p.b
}

func End3[A, B, C any](c *Call, p packed[A, B, C, bool]) (A, B, C) {
	if c != nil {
		c.Return(p.a, p.b, p.c)
	}
	return p.a, p.b, p.c
}

func End4[A, B, C, D any](c *Call, p packed[A, B, C, D]) (A, B, C, D) {
	if c != nil {
		c.Return(p.a, p.b, p.c, p.d)
	}
	return p.a, p.b, p.c, p.d
}
