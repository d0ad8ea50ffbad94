package recorder

import (
	"reflect"
	"sync"
	"unsafe"
)

var ownPackages sync.Map

// Own notes that a package is the repository's.
func Own(path string) bool {
	ownPackages.Store(path, true)
	return true
}

func isOwn(t reflect.Type) bool {
	_, found := ownPackages.Load(t.PkgPath())
	return found
}

// load copies a value's own words, so that the race detector does not take a snapshot for the program's read. It also
// lifts reflect's ban on private fields, for which the result is addressable.
//
//go:norace
//go:nocheckptr
func load(v reflect.Value) reflect.Value {
	if !v.CanAddr() {
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		return copied
	}
	from := unsafe.Pointer(v.UnsafeAddr())
	if v.Kind() == reflect.Struct || v.Kind() == reflect.Array {
		return reflect.NewAt(v.Type(), from).Elem()
	}
	copied := reflect.New(v.Type())
	switch to := copied.UnsafePointer(); v.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Chan, reflect.Func, reflect.UnsafePointer:
		*(*unsafe.Pointer)(to) = *(*unsafe.Pointer)(from)
	case reflect.String:
		*(*string)(to) = *(*string)(from)
	case reflect.Slice:
		*(*[]byte)(to) = *(*[]byte)(from)
	case reflect.Interface:
		*(*any)(to) = *(*any)(from)
	default:
		for at := uintptr(0); at < v.Type().Size(); at++ {
			*(*byte)(unsafe.Add(to, at)) = *(*byte)(unsafe.Add(from, at))
		}
	}
	return copied.Elem()
}

//go:norace
func bytesOf(v reflect.Value) string {
	from := v.Bytes()
	copied := make([]byte, len(from))
	for at := 0; at < len(from); at++ {
		copied[at] = from[at]
	}
	return string(copied)
}

var sharedTypes sync.Map

// isShared tells by its locks and channels that other goroutines may be changing a struct.
func isShared(t reflect.Type) bool {
	if known, ok := sharedTypes.Load(t); ok {
		return known.(bool)
	}
	shared := t.PkgPath() == "sync" || t.PkgPath() == "sync/atomic" || t.PkgPath() == "context"
	for index := 0; index < t.NumField(); index++ {
		field := t.Field(index).Type
		if field.Kind() == reflect.Pointer {
			field = field.Elem()
		}
		shared = shared || field.Kind() == reflect.Chan || field.PkgPath() == "sync"
	}
	sharedTypes.Store(t, shared)
	return shared
}

// isInert tells that a value's methods can reach no lock, stream or code of the repository's. It looks at `room` parts.
func isInert(v reflect.Value, room *int) bool {
	if *room--; *room < 0 || isOwn(v.Type()) {
		return false
	}
	switch v = load(v); v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return v.IsNil() || isInert(v.Elem(), room)
	case reflect.Slice, reflect.Array:
		isScalar := v.Type().Elem().Kind() <= reflect.Complex128 && !isOwn(v.Type().Elem())
		for index := 0; !isScalar && index < v.Len(); index++ {
			if !isInert(v.Index(index), room) {
				return false
			}
		}
	case reflect.Struct:
		if v.Type().PkgPath() == "time" {
			return v.Type().Name() != "Timer"
		}
		for index := 0; index < v.NumField(); index++ {
			if isShared(v.Type()) || !isInert(v.Field(index), room) {
				return false
			}
		}
	case reflect.Map, reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return v.IsNil()
	}
	return true
}
