package recorder

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// The linker sets these, so a test that clears the environment changes nothing.
var callsFolder, stateFolder, testedPackage string

// `step` keeps no more than this.
const mostBytes = 17 << 20

var writtenBytes atomic.Int64

var output struct {
	sync.Mutex
	file    *os.File
	test    *test
	numbers map[string]int
}

// write adds one line for a test. Its fields are JSON.
func write(of *test, kind string, fields ...string) {
	output.Lock()
	defer output.Unlock()
	if output.numbers == nil {
		output.numbers = map[string]int{}
		name := fmt.Sprintf("%s/%d-%d", callsFolder, os.Getpid(), time.Now().UnixNano())
		output.file, _ = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	}
	var lines strings.Builder
	if output.test != of {
		output.test = of
		alone := "test"
		if of.name == "" {
			alone = "no"
		}
		lines.WriteString("test\t" + testedPackage + "\t" + of.name + "\t" + alone + "\n")
	}
	for _, field := range fields {
		number, isKnown := output.numbers[field]
		if !isKnown && len(field) > 24 {
			number, isKnown = len(output.numbers), true
			output.numbers[field] = number
			lines.WriteString("value\t" + field + "\n")
		}
		if isKnown {
			field = "#" + strconv.Itoa(number)
		}
		kind += "\t" + field
	}
	bytes, _ := output.file.WriteString(lines.String() + kind + "\n")
	writtenBytes.Add(int64(bytes))
}

var used sync.Map

// Use notes that a module's code may have run.
func Use(module string) bool {
	if _, isKnown := used.LoadOrStore(module, true); !isKnown {
		if file, err := os.OpenFile(stateFolder+"/used", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err == nil {
			file.WriteString(module + "\n")
			file.Close()
		}
	}
	return true
}
