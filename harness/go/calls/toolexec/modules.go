package main

import (
	"go/types"
	"path"
	"regexp"
	"strings"
)

var (
	majorVersion = regexp.MustCompile(`/v\d+$|^(gopkg\.in/.*)\.v\d+$`)
	// Runners, assertions and mocks.
	testTool = regexp.MustCompile(`^(github\.com/(stretchr/testify|onsi/(ginkgo|gomega)|golang/mock|google/go-cmp|matryer/is|` +
		`frankban/quicktest|go-quicktest/qt|smartystreets/(goconvey|assertions)|alecthomas/assert|DATA-DOG/go-sqlmock)|` +
		`go\.uber\.org/(mock|goleak)|gopkg\.in/check|gotest\.tools)$`)
)

// The dependencies' names, by their paths. A module of the repository has an empty name.
type modules map[string]string

func readModules() modules {
	all := modules{}
	for _, line := range linesOf(state + "/modules") {
		if own, isOwn := strings.CutPrefix(line, "own "); isOwn {
			all[own] = ""
		} else {
			all[line] = majorVersion.ReplaceAllString(line, "$1")
		}
	}
	return all
}

func (m modules) ofPath(folder string) string {
	for ; folder != "." && folder != "/"; folder = path.Dir(folder) {
		if name, ok := m[folder]; ok {
			return name
		}
	}
	return ""
}

// of is empty for what is the repository's or the standard library's.
func (m modules) of(object types.Object) string {
	if object == nil || object.Pkg() == nil {
		return ""
	}
	return m.ofPath(object.Pkg().Path())
}

// ofMember goes by the type that the code holds, as the type that declares a member may differ between versions.
func (m modules) ofMember(member *types.Selection) (module, class string) {
	if holder := nameOf(member.Recv()); holder != nil {
		module, class = m.of(holder), holder.Name()
	}
	if module == "" {
		module = m.of(member.Obj())
	}
	return module, class
}

func isRecorded(module string) bool { return module != "" && !testTool.MatchString(module) }

func nameOf(t types.Type) types.Object {
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := t.(interface{ Obj() *types.TypeName }); ok {
		return named.Obj()
	}
	return nil
}
