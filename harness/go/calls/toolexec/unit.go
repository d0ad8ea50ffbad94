package main

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"strings"
)

const recorderImport = `import _tw "twinrun/recorder"`

// A unit is one package that is being compiled.
type unit struct {
	positions *token.FileSet
	info      *types.Info
	modules   modules
	sources   map[string][]string
	// Go source for the entries of `_twPlaces`, and for further declarations.
	places, declarations []string
	// The `site` lines.
	sites []string
}

// rewritePackage returns the files to compile instead. They lie beside the import configuration.
func rewritePackage(path string, files []string, config string) ([]string, error) {
	u := &unit{positions: token.NewFileSet(), modules: readModules(), sources: map[string][]string{}}
	var trees []*ast.File
	var texts []string
	for _, file := range files {
		file, _ = filepath.Abs(file)
		bytes, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		text := "//line " + file + ":1:1\n" + strings.TrimPrefix(string(bytes), "\uFEFF")
		tree, err := parser.ParseFile(u.positions, file, text, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		trees, texts = append(trees, tree), append(texts, text)
	}
	if filepath.Base(files[0]) == "_testmain.go" {
		return files, nil
	} else if u.countsAllocations(trees) {
		appendTo(state+"/used", anyModule)
		return files, nil
	} else if err := u.check(path, trees, config); err != nil {
		return nil, err
	}
	// First, so that the other files' variables are initialised in the order that they had.
	rewritten := []string{config + ".places.go"}
	for index, tree := range trees {
		name := files[index]
		if u.isInRepository(tree.Name.Pos()) {
			u.listFile(tree.Name.Pos())
			name = fmt.Sprintf("%s.%d.go", config, index)
			appendTo(name, rewriteFile(u, tree, texts[index]))
		}
		rewritten = append(rewritten, name)
	}
	appendTo(rewritten[0], "package "+trees[0].Name.Name, recorderImport, fmt.Sprintf("var _ = _tw.Own(%q)", path),
		"var _twPlaces = [...]_tw.Place{", strings.Join(u.places, "\n"), "}", strings.Join(u.declarations, "\n"))
	if len(u.sites) > 0 {
		appendTo(state+"/sites", u.sites...)
	}
	return rewritten, nil
}

func (u *unit) check(path string, trees []*ast.File, config string) error {
	settings := map[string]string{}
	for _, line := range linesOf(config) {
		key, value, _ := strings.Cut(line, "=")
		settings[key] = value
	}
	open := func(path string) (io.ReadCloser, error) {
		if mapped, ok := settings["importmap "+path]; ok {
			path = mapped
		}
		return os.Open(settings["packagefile "+path])
	}
	u.info = &types.Info{
		Types:      map[ast.Expr]types.TypeAndValue{},
		Uses:       map[*ast.Ident]types.Object{},
		Selections: map[*ast.SelectorExpr]*types.Selection{},
	}
	_, err := (&types.Config{Importer: importer.ForCompiler(u.positions, "gc", open)}).Check(path, u.positions, trees, u.info)
	return err
}

// Recording allocates, which would fail such a test.
func (u *unit) countsAllocations(trees []*ast.File) bool {
	folder := filepath.Dir(u.positions.Position(trees[len(trees)-1].Name.Pos()).Filename)
	files, _ := os.ReadDir(folder)
	for _, file := range files {
		if strings.HasSuffix(file.Name(), "_test.go") {
			if text, _ := os.ReadFile(filepath.Join(folder, file.Name())); strings.Contains(string(text), "testing.AllocsPerRun") {
				return true
			}
		}
	}
	return false
}
