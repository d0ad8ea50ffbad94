package main

import (
	"go/ast"
	"go/token"
	"sort"
	"strings"
)

// A rewriter only inserts text, and no line breaks, so everything stays on its line.
type rewriter struct {
	*unit
	isTest     bool
	insertions []*insertion
	// From the file to the node that is being visited.
	path []ast.Node
	// What goes around a node, the outermost first.
	wrappers map[ast.Node][][2]string
	// The start of each function's body.
	prologues map[ast.Node]*insertion
	// The function literals that are given to a package.
	callbacks map[ast.Node]place
	// The names that a recorded call stands for.
	callees map[*ast.Ident]bool
}

type insertion struct {
	at   token.Pos
	text string
}

func rewriteFile(u *unit, tree *ast.File, text string) string {
	r := &rewriter{
		unit:      u,
		isTest:    strings.HasSuffix(u.positions.Position(tree.Name.Pos()).Filename, "_test.go"),
		wrappers:  map[ast.Node][][2]string{},
		prologues: map[ast.Node]*insertion{},
		callbacks: map[ast.Node]place{},
		callees:   map[*ast.Ident]bool{},
	}
	r.insert(tree.Name.End(), "; "+recorderImport)
	ast.Inspect(tree, r.visit)
	sort.SliceStable(r.insertions, func(a, b int) bool { return r.insertions[a].at < r.insertions[b].at })
	var result strings.Builder
	done := 0
	for _, one := range r.insertions {
		offset := u.positions.File(one.at).Offset(one.at)
		result.WriteString(text[done:offset] + one.text)
		done = offset
	}
	return result.String() + text[done:] + "\nvar _ *_tw.Call"
}

func (r *rewriter) visit(node ast.Node) bool {
	if node == nil {
		node, r.path = r.path[len(r.path)-1], r.path[:len(r.path)-1]
		for index := len(r.wrappers[node]) - 1; index >= 0; index-- {
			r.insert(node.End(), r.wrappers[node][index][1])
		}
		return true
	}
	r.path = append(r.path, node)
	switch node := node.(type) {
	case *ast.FuncDecl:
		r.declaredFunction(node)
	case *ast.FuncLit:
		r.literalFunction(node)
	case *ast.CompositeLit:
		r.callbacksInFields(node)
	case *ast.CallExpr:
		r.call(node)
	case *ast.SelectorExpr:
		r.read(node)
	case *ast.ImportSpec:
		r.useByImport(node)
	case *ast.Ident:
		r.useByName(node)
	}
	for _, wrapper := range r.wrappers[node] {
		r.insert(node.Pos(), wrapper[0])
	}
	return true
}

func (r *rewriter) insert(at token.Pos, text string) *insertion {
	r.insertions = append(r.insertions, &insertion{at, text})
	return r.insertions[len(r.insertions)-1]
}

func (r *rewriter) wrap(node ast.Node, before, after string) {
	r.wrappers[node] = append(r.wrappers[node], [2]string{" " + before, after})
}

// ancestor(1) is the parent of the node that is being visited.
func (r *rewriter) ancestor(levels int) ast.Node { return r.path[len(r.path)-1-levels] }

// declare adds a declaration to the start of the function that is being visited, or else to the package.
func (r *rewriter) declare(declaration string) {
	for index := len(r.path) - 1; index >= 0; index-- {
		if prologue := r.prologues[r.path[index]]; prologue != nil {
			if !strings.Contains(prologue.text, declaration) {
				prologue.text += declaration + "; "
			}
			return
		}
	}
	r.declarations = append(r.declarations, declaration)
}
