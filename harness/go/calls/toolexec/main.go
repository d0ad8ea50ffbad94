// Toolexec stands between `go test` and its tools, and gives the compiler rewritten copies of the repository's files.
// Vet and the coverage tool still read the originals.
//
// $TWINRUN_GO_STATE is a folder with the files `modules`, a list of the dependencies, and `importcfg`, which says where
// the compiled recorder and its imports are.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// The shim gives this flag to the repository's packages, which also keeps their builds apart in Go's cache.
const marker = "-twinrun="

var state = os.Getenv("TWINRUN_GO_STATE")

func main() {
	var command []string
	isMarked := false
	for _, word := range os.Args[1:] {
		if strings.HasPrefix(word, marker) {
			isMarked = true
		} else {
			command = append(command, word)
		}
	}
	if isMarked {
		err := compileRewritten(append([]string{}, command...))
		if err == nil {
			return
		}
		// What does not compile as it stands is no fault of the recorder's, and the compiler says why below.
		if exec.Command(command[0], command[1:]...).Run() == nil {
			appendTo(state+"/unrecorded", err.Error())
			return
		}
	} else if filepath.Base(command[0]) == "link" && flagValue(command, "-importcfg") != nil {
		command = linkWithRecorder(command)
	}
	path, err := exec.LookPath(command[0])
	if err == nil {
		err = syscall.Exec(path, command, os.Environ())
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func compileRewritten(command []string) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("%v", problem)
		}
	}()
	first := len(command)
	for strings.HasSuffix(command[first-1], ".go") {
		first--
	}
	config := flagValue(command, "-importcfg")
	files, err := rewritePackage(*flagValue(command, "-p"), command[first:], *config)
	if err != nil {
		return err
	}
	*config = withRecorder(*config)
	for index, word := range command {
		// The recorder's functions are generic.
		var minor int
		if _, err := fmt.Sscanf(word, "-lang=go1.%d", &minor); err == nil && minor < 18 {
			command[index] = "-lang=go1.18"
		}
	}
	if said, err := exec.Command(command[0], append(command[1:first], files...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	return nil
}

func linkWithRecorder(command []string) []string {
	config := flagValue(command, "-importcfg")
	*config = withRecorder(*config)
	return append([]string{
		command[0],
		"-X=twinrun/recorder.callsFolder=" + os.Getenv("TWINRUN_CALLS"),
		"-X=twinrun/recorder.stateFolder=" + state,
		"-X=twinrun/recorder.testedPackage=" + strings.TrimSuffix(os.Getenv("TOOLEXEC_IMPORTPATH"), ".test"),
	}, command[1:]...)
}

// Of two lines for a package, the tools take the later one.
func withRecorder(config string) string {
	appendTo(config+".twinrun", append(linesOf(state+"/importcfg"), linesOf(config)...)...)
	return config + ".twinrun"
}

func flagValue(command []string, flag string) *string {
	for index, word := range command[:len(command)-1] {
		if word == flag {
			return &command[index+1]
		}
	}
	return nil
}

func linesOf(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.Split(string(text), "\n")
}

func appendTo(path string, lines ...string) {
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err == nil {
		file.WriteString(strings.Join(lines, "\n") + "\n")
		file.Close()
	}
}
