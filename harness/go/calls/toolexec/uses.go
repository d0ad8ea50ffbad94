package main

import (
	"fmt"
	"go/ast"
	"go/types"
	"strconv"
)

// A module is idle if no recorded call into it ran, and no code that ran could reach it in another way. These are the
// other ways.

const anyModule = "*"

func (r *rewriter) use(module string) { r.declare(fmt.Sprintf("var _ = _tw.Use(%q)", module)) }

func (r *rewriter) useByImport(spec *ast.ImportSpec) {
	path, _ := strconv.Unquote(spec.Path.Value)
	if module := r.modules.ofPath(path); module != "" && spec.Name != nil && spec.Name.Name == "_" {
		r.use(module)
	} else if r.isTest && module == "github.com/rogpeppe/go-internal" {
		r.use(anyModule)
	}
}

func (r *rewriter) useByName(name *ast.Ident) {
	object := r.info.Uses[name]
	if object == nil || object.Pkg() == nil || r.callees[name] {
		return
	}
	// What it starts may be the project's own program, which is not recorded.
	if _, isFunction := object.(*types.Func); isFunction && object.Pkg().Path() == "os/exec" {
		r.use(anyModule)
	}
	_, isType := object.(*types.TypeName)
	if module := r.modules.of(object); module != "" && !(isType && r.makesNoValue()) {
		r.use(module)
	}
}

// makesNoValue tells that a type is only named for a parameter, or for a private pointer, which no decoder fills.
func (r *rewriter) makesNoValue() bool {
	for levels := 1; levels < len(r.path)-2; levels++ {
		if field, ok := r.ancestor(levels).(*ast.Field); ok {
			if _, isInSignature := r.ancestor(levels + 2).(*ast.FuncType); isInSignature {
				return true
			}
			_, isPointer := field.Type.(*ast.StarExpr)
			return (isPointer || types.IsInterface(r.info.TypeOf(field.Type))) && len(field.Names) == 1 && !field.Names[0].IsExported()
		}
	}
	return false
}
