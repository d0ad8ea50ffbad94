package main

import (
	"fmt"
	"go/ast"
	"go/types"
	"regexp"
	"strings"
)

var testName = regexp.MustCompile(`^(Test|Example|Fuzz)($|[^a-z])`)

func (r *rewriter) declaredFunction(function *ast.FuncDecl) {
	if function.Body == nil {
		return
	}
	prologue, name := r.insert(function.Body.Lbrace+1, ""), function.Name.Name
	r.prologues[function] = prologue
	if r.isTest {
		if function.Recv == nil && testName.MatchString(name) && name != "TestMain" && function.Type.Results == nil {
			prologue.text = fmt.Sprintf("_tw.Test(%q); ", name)
		}
		return
	}
	if function.Type.Results.NumFields() == 0 || hasDirective(function.Doc) {
		return
	}
	own := place{kind: "own", name: name, callee: name, from: function.Pos(), to: function.End()}
	if function.Recv != nil {
		own.hasReceiver = true
		own.callee = strings.TrimPrefix(types.ExprString(function.Recv.List[0].Type), "*") + "." + name
	}
	// With its receiver among the arguments, a method's calls pair up however often a package makes them.
	arguments := append(namesIn(function.Recv), namesIn(function.Type.Params)...)
	prologue.text = fmt.Sprintf("if _twOwn := _tw.Enter(%s); _twOwn != nil { _twOwn.Take(%s); defer func() { _twOwn.Return(%s) }() }; ",
		r.add(own), strings.Join(arguments, ", "), strings.Join(r.nameResults(function.Type.Results), ", "))
}

// A function such as a `go:nosplit` one may have no room for more code.
func hasDirective(comments *ast.CommentGroup) bool {
	for index := 0; comments != nil && index < len(comments.List); index++ {
		if strings.HasPrefix(comments.List[index].Text, "//go:no") {
			return true
		}
	}
	return false
}

func namesIn(fields *ast.FieldList) (names []string) {
	for index := 0; fields != nil && index < len(fields.List); index++ {
		for _, name := range fields.List[index].Names {
			if name.Name != "_" {
				names = append(names, name.Name)
			}
		}
	}
	return names
}

func (r *rewriter) nameResults(results *ast.FieldList) (names []string) {
	if !results.Opening.IsValid() {
		r.insert(results.Pos(), "(")
		r.insert(results.End(), ")")
	}
	for _, field := range results.List {
		if field.Names == nil {
			names = append(names, fmt.Sprint("_twResult", len(names)))
			r.insert(field.Pos(), names[len(names)-1]+" ")
		}
		for _, name := range field.Names {
			given := name.Name
			if given == "_" {
				given = fmt.Sprint("_twResult", len(names))
				r.insert(name.End(), given[1:])
			}
			names = append(names, given)
		}
	}
	return names
}

func (r *rewriter) literalFunction(function *ast.FuncLit) {
	prologue, parameters := r.insert(function.Body.Lbrace+1, ""), function.Type.Params
	r.prologues[function] = prologue
	if callback, ok := r.callbacks[function]; ok {
		callback.kind, callback.written, callback.from, callback.to = "callback", nil, function.Pos(), function.Pos()
		prologue.text = fmt.Sprintf("if _twBack := _tw.Enter(%s); _twBack != nil { _twBack.Hand(%s) }; ",
			r.add(callback), strings.Join(namesIn(parameters), ", "))
	} else if r.isTest && parameters.NumFields() > 0 && r.info.TypeOf(parameters.List[0].Type).String() == "*testing.T" {
		if names := namesIn(&ast.FieldList{List: parameters.List[:1]}); names != nil {
			prologue.text = "_tw.Subtest(" + names[0] + "); "
		}
	}
}

func (r *rewriter) callbacksInFields(literal *ast.CompositeLit) {
	class := nameOf(r.info.TypeOf(literal))
	if module := r.modules.of(class); isRecorded(module) {
		for _, element := range literal.Elts {
			if field, ok := element.(*ast.KeyValueExpr); ok {
				name := types.ExprString(field.Key)
				r.callbacks[field.Value] = place{name: name, module: module, callee: class.Name() + "." + name, hasReceiver: true}
			}
		}
	}
}
