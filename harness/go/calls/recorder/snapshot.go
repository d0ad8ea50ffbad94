package recorder

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"sort"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	deepest    = 6
	mostValues = 400
)

var errorType = reflect.TypeOf((*error)(nil)).Elem()

func snapshots(values []any, room int) []string {
	taken := make([]string, len(values))
	for index := range values {
		taken[index] = (&snapshot{room}).orCut(reflect.ValueOf(&values[index]).Elem())
	}
	return taken
}

type snapshot struct{ room int }

// A package's method may panic for a value that is not set up.
func (s *snapshot) orCut(v reflect.Value) (taken string) {
	defer func() {
		if recover() != nil {
			taken = cut
		}
	}()
	return s.of(v, 0)
}

func (s *snapshot) of(v reflect.Value, depth int) string {
	if s.room--; s.room < 0 || depth > deepest {
		return cut
	}
	v = load(v)
	for hops := 0; v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface; hops++ {
		if v.IsNil() {
			return "null"
		} else if hops > deepest {
			return cut
		}
		v = load(v.Elem())
	}
	t := v.Type()
	switch name := t.PkgPath() + "." + t.Name(); {
	case t.PkgPath() == "":
	case reflect.PointerTo(t).Implements(errorType):
		return errorOf(v)
	case isOwn(t), name == "net/http/httptest.ResponseRecorder", strings.HasPrefix(name, "database/sql.Null"):
	case name == "time.Time":
		return Typed("time", Quote(v.Interface().(time.Time).Format(time.RFC3339Nano)))
	case name == "bytes.Buffer":
		return Typed("buffer", Text(bytesOf(load(v.FieldByName("buf")))[load(v.FieldByName("off")).Int():]))
	case name == "strings.Builder":
		return Typed("buffer", Text(bytesOf(load(v.FieldByName("buf")))))
	// What a private type is made of is the package's own business.
	case t.Kind() == reflect.Struct, !unicode.IsUpper(rune(t.Name()[0])), t.Kind() >= reflect.Array && t.Kind() != reflect.String && isValue(v):
		return s.object(v, depth)
	}
	return s.plain(v, depth)
}

func (s *snapshot) plain(v reflect.Value, depth int) string {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint() && kind != reflect.Uintptr:
		return strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		return float(v.Float(), v.Type().Bits())
	case v.CanComplex():
		return Typed("complex", Quote(fmt.Sprint(v.Complex())))
	case kind == reflect.String:
		return Text(v.String())
	case kind == reflect.Slice || kind == reflect.Array:
		return s.sequence(v, depth)
	case kind == reflect.Map:
		return s.mapping(v, depth)
	case kind == reflect.Struct && !isShared(v.Type()):
		return s.fields(v, depth, isOwn(v.Type()))
	}
	return Opaque(v.Kind().String())
}

func float(number float64, bits int) string {
	text := strconv.FormatFloat(number, 'g', -1, bits)
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return Typed("float", Quote(text))
	} else if !strings.ContainsAny(text, ".e") {
		return text + ".0"
	}
	return text
}

func (s *snapshot) sequence(v reflect.Value, depth int) string {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		return Typed("bytes", Text(bytesOf(v)))
	}
	var items []string
	for index := 0; index < v.Len() && index < mostValues; index++ {
		items = append(items, s.of(v.Index(index), depth+1))
	}
	if v.Len() > mostValues {
		return Typed("list", fmt.Sprintf(`{"length":%d,"start":%s}`, v.Len(), list(items)))
	}
	return list(items)
}

func (s *snapshot) mapping(v reflect.Value, depth int) string {
	if v.Len() > mostValues {
		return Typed("map", fmt.Sprintf(`{"length":%d}`, v.Len()))
	}
	values, keys := map[string]reflect.Value{}, []string{}
	for pairs := v.MapRange(); pairs.Next(); {
		key := pairs.Key()
		if key.Kind() == reflect.Interface && !key.IsNil() {
			key = key.Elem()
		}
		name := key.String()
		if key.Kind() != reflect.String {
			// A key that holds an object would bring the object's fields into the comparison.
			if name = (&snapshot{room: 20}).of(key, depth+1); strings.Contains(name, `"$":"object"`) {
				return cut
			}
		}
		if _, isTaken := values[name]; isTaken {
			return cut
		}
		values[name], keys = pairs.Value(), append(keys, name)
	}
	// In order, so that the room runs out at the same key each time.
	sort.Strings(keys)
	for index, key := range keys {
		keys[index] = entry(key, s.of(values[key], depth+1))
	}
	return entries(keys)
}

func (s *snapshot) fields(v reflect.Value, depth int, withPrivate bool) string {
	var all []string
	for index := 0; index < v.NumField(); index++ {
		if field := v.Type().Field(index); field.IsExported() || withPrivate && field.Name != "_" {
			all = append(all, entry(field.Name, s.of(v.Field(index), depth+1)))
		}
	}
	return entries(all)
}

// A value is what can be stored as text.
func isValue(v reflect.Value) bool {
	_, isMarshaler := v.Addr().Interface().(encoding.TextMarshaler)
	return isMarshaler || v.Type().PkgPath() == "net/url" && v.Type().Name() == "URL"
}

func (s *snapshot) object(v reflect.Value, depth int) string {
	class, _, _ := strings.Cut(v.Type().Name(), "[")
	fields, text := "{}", ""
	if v.Kind() == reflect.Struct && !isShared(v.Type()) {
		fields = s.fields(v, depth, false)
	}
	if room := mostValues; isValue(v) && isInert(v, &room) {
		switch value := v.Addr().Interface().(type) {
		case encoding.TextMarshaler:
			marshalled, _ := value.MarshalText()
			text = `,"text":` + Text(string(marshalled))
		case fmt.Stringer:
			text = `,"text":` + Text(value.String())
		}
	}
	return `{"$":"object","class":` + Quote(class) + `,"fields":` + fields + text + "}"
}

// Only the repository's errors have a class: which type carries a package's message is a matter of wording.
func errorOf(v reflect.Value) string {
	class, message := "error", ""
	if room := mostValues; isOwn(v.Type()) {
		class = v.Type().Name()
	} else if isInert(v, &room) {
		message = v.Addr().Interface().(error).Error()
	}
	if len(message) > longestText {
		message = message[:longestText]
	}
	return fmt.Sprintf(`{"$":"error","class":%s,"family":[%[1]s],"message":%s}`, Quote(class), Quote(message))
}
