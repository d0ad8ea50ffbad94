package main

import (
	"go/ast"
	"go/token"
	"go/types"
)

func (r *rewriter) read(field *ast.SelectorExpr) {
	member := r.info.Selections[field]
	if member == nil || member.Kind() != types.FieldVal {
		return
	}
	module, class := r.modules.ofMember(member)
	if isRecorded(module) && r.onlyValueCounts(field) && !r.mayChangeWithin(field, r.statement()) {
		at := field.Sel.Pos()
		p := place{kind: "read", name: field.Sel.Name, module: module, callee: class, from: at, to: at, hasReceiver: true}
		r.wrap(field, "_tw.End1(_tw.Enter("+r.add(p)+"), ", ")")
	}
}

// onlyValueCounts tells that a copy of the field can stand where it does.
func (r *rewriter) onlyValueCounts(field *ast.SelectorExpr) bool {
	t := r.info.TypeOf(field).Underlying()
	if _, isArray := t.(*types.Array); isArray {
		return false
	}
	switch parent := r.ancestor(1).(type) {
	case *ast.ParenExpr, *ast.IncDecStmt:
		return false
	case *ast.UnaryExpr:
		return parent.Op != token.AND
	case *ast.AssignStmt:
		return field.Pos() > parent.TokPos
	case *ast.RangeStmt:
		return field == parent.X
	case *ast.SelectorExpr:
		_, isPointer := t.(*types.Pointer)
		return isPointer || types.IsInterface(t)
	case *ast.CallExpr:
		return field != parent.Fun && r.info.Types[parent].Value == nil
	}
	return true
}

func (r *rewriter) statement() ast.Node {
	for levels := 1; ; levels++ {
		switch node := r.ancestor(levels).(type) {
		case ast.Stmt, ast.Decl:
			return node
		}
	}
}
