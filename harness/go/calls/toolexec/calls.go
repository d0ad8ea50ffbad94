package main

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"strings"

	"twinrun/recorder"
)

const mostResults = 4

func (r *rewriter) call(call *ast.CallExpr) {
	name, p := r.calleeOf(call.Fun)
	if !isRecorded(p.module) {
		return
	}
	results := 1
	if tuple, ok := r.info.TypeOf(call).(*types.Tuple); ok {
		results = tuple.Len()
	}
	switch r.ancestor(1).(type) {
	case *ast.DeferStmt, *ast.GoStmt:
		return
	case *ast.ExprStmt:
		// Results that the code drops can change nothing.
		results = 0
		switch r.ancestor(2).(type) {
		case *ast.BlockStmt, *ast.CaseClause, *ast.CommClause:
		default:
			return
		}
	default:
		if results == 0 || results > mostResults {
			return
		}
	}
	r.callees[name] = true
	kept := fmt.Sprint("_twCall", len(r.places))
	r.declare("var " + kept + " *_tw.Call")
	for _, argument := range call.Args {
		r.callbacks[argument] = p
		written := r.written(argument, call)
		if p.written = append(p.written, written); written == "" {
			r.wrap(argument, "_tw.Argument(&"+kept+", ", ")")
		}
	}
	switch begin := fmt.Sprintf("_tw.Begin(&%s, %s)", kept, r.add(p)); results {
	case 0:
		r.wrap(call, begin+"; ", "; _tw.End0("+kept+")")
	case 1:
		r.wrap(call, "_tw.End1("+begin+", ", ")")
	default:
		r.wrap(call, fmt.Sprintf("_tw.End%d(%s, _tw.Pack%[1]d(", results, begin), "))")
	}
}

// calleeOf gives a place with no module for what is not a function of a package.
func (r *rewriter) calleeOf(function ast.Expr) (*ast.Ident, place) {
	var name *ast.Ident
	var member *types.Selection
	switch function := function.(type) {
	case *ast.IndexExpr:
		return r.calleeOf(function.X)
	case *ast.IndexListExpr:
		return r.calleeOf(function.X)
	case *ast.SelectorExpr:
		name, member = function.Sel, r.info.Selections[function]
	case *ast.Ident:
		name = function
	}
	object := r.info.Uses[name]
	if _, isType := object.(*types.TypeName); isType || object == nil || object.Pkg() == nil {
		return nil, place{}
	}
	module, holder := r.modules.of(object), object.Pkg().Name()
	if member != nil {
		module, holder = r.modules.ofMember(member)
	}
	return name, place{
		kind: "call", name: name.Name, module: module, callee: holder + "." + name.Name,
		from: name.Pos(), to: name.Pos(), hasReceiver: member != nil,
	}
}

// written is the snapshot of an argument that cannot pass through the recorder, and "" for one that can.
func (r *rewriter) written(argument ast.Expr, call *ast.CallExpr) string {
	known := r.info.Types[argument]
	source := recorder.Opaque(types.ExprString(argument))
	switch known.Type.Underlying().(type) {
	case *types.Signature:
		return recorder.Opaque("func")
	case *types.Tuple:
		return source
	}
	isOfPackage := contains(argument, func(node ast.Node) bool {
		name, ok := node.(*ast.Ident)
		return ok && r.modules.of(r.info.Uses[name]) != ""
	})
	switch value := known.Value; {
	case known.IsNil():
		return "null"
	case value == nil && (mayBeUntyped(argument, known.Type) || r.mayChangeWithin(argument, call)):
		return source
	case value == nil:
		return ""
	// A package may number its constants anew.
	case isOfPackage:
		return source
	case value.Kind() == constant.String:
		return recorder.Text(constant.StringVal(value))
	case value.Kind() == constant.Complex || strings.Contains(value.String(), "e+"):
		return source
	default:
		return value.String()
	}
}

// A comparison or a shifted constant takes its type from where it stands.
func mayBeUntyped(expression ast.Expr, t types.Type) bool {
	switch e := expression.(type) {
	case *ast.ParenExpr:
		return mayBeUntyped(e.X, t)
	case *ast.UnaryExpr:
		return mayBeUntyped(e.X, t)
	case *ast.BinaryExpr:
		isNamedBool := t.Underlying() == types.Typ[types.Bool] && t != t.Underlying()
		return isNamedBool || e.Op == token.SHL || e.Op == token.SHR || mayBeUntyped(e.X, t) || mayBeUntyped(e.Y, t)
	}
	return false
}

// Go reads a statement's variables after its calls. Passing one to the recorder reads it sooner, so that is not done
// where a later call is given the same variable.
func (r *rewriter) mayChangeWithin(operand ast.Expr, statement ast.Node) bool {
	if _, isCall := operand.(*ast.CallExpr); isCall {
		return false
	}
	variables, isGlobal := map[types.Object]bool{}, false
	contains(operand, func(node ast.Node) bool {
		name, _ := node.(*ast.Ident)
		if variable, ok := r.info.Uses[name].(*types.Var); ok && !variable.IsField() {
			variables[variable] = true
			isGlobal = isGlobal || variable.Parent() == variable.Pkg().Scope()
		}
		return false
	})
	return contains(statement, func(node ast.Node) bool {
		call, ok := node.(*ast.CallExpr)
		if !ok || call.Pos() < operand.End() || r.info.Types[call.Fun].IsType() || r.info.Types[call.Fun].IsBuiltin() {
			return false
		}
		return isGlobal || contains(call, func(node ast.Node) bool {
			name, _ := node.(*ast.Ident)
			return variables[r.info.Uses[name]]
		})
	})
}

// contains does not look into blocks.
func contains(node ast.Node, matches func(ast.Node) bool) (found bool) {
	ast.Inspect(node, func(inner ast.Node) bool {
		_, isBlock := inner.(*ast.BlockStmt)
		found = found || inner != nil && matches(inner)
		return !found && !isBlock
	})
	return found
}
