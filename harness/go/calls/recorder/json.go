package recorder

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"
)

const (
	cut         = `{"$":"cut"}`
	longestText = 8000
)

var versionNumber = regexp.MustCompile(`\d+(\.\d+){2,}`)

// Quote makes a JSON string, in which a byte that is not UTF-8 stands as Latin-1.
func Quote(text string) string {
	quoted := append(make([]byte, 0, len(text)+2), '"')
	for at := 0; at < len(text); {
		sign, size := utf8.DecodeRuneInString(text[at:])
		switch {
		case sign == '"' || sign == '\\':
			quoted = append(quoted, '\\', byte(sign))
		case sign < ' ' || sign == utf8.RuneError && size == 1:
			quoted = append(quoted, '\\', 'u', '0', '0', "0123456789abcdef"[text[at]>>4], "0123456789abcdef"[text[at]&15])
		default:
			quoted = append(quoted, text[at:at+size]...)
		}
		at += size
	}
	return string(append(quoted, '"'))
}

// Text is the snapshot of a string.
func Text(text string) string {
	if len(text) <= longestText {
		return Quote(text)
	}
	digest := crc32.ChecksumIEEE([]byte(versionNumber.ReplaceAllString(text, "")))
	return Typed("text", fmt.Sprintf(`{"start":%s,"rest":"%08x"}`, Quote(text[:longestText]), digest))
}

func Typed(name, value string) string {
	return `{"$":"typed","type":` + Quote(name) + `,"value":` + value + "}"
}

func Opaque(name string) string { return `{"$":"opaque","type":` + Quote(name) + "}" }

func entry(key, value string) string {
	if key == "$" {
		key = "$$"
	}
	return Quote(key) + ":" + value
}

func entries(all []string) string {
	sort.Strings(all)
	return "{" + strings.Join(all, ",") + "}"
}
