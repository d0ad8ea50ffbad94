package main

import (
	"fmt"
	"go/token"
	"hash/crc32"
	"strings"

	"twinrun/recorder"
)

const root = "/work/"

type place struct {
	kind, name, module, callee string
	// The lines from one to the other make its mark.
	from, to    token.Pos
	hasReceiver bool
	written     []string
}

func (u *unit) isInRepository(position token.Pos) bool {
	return strings.HasPrefix(u.positions.Position(position).Filename, root)
}

// listFile says that all of a file's sites are known, even if it has none.
func (u *unit) listFile(position token.Pos) {
	file := strings.TrimPrefix(u.positions.Position(position).Filename, root)
	u.sites = append(u.sites, "site\t{\"file\":"+recorder.Quote(file)+"}")
}

// add returns the Go expression for a new place.
func (u *unit) add(p place) string {
	from := u.positions.Position(p.from)
	if u.sources[from.Filename] == nil {
		u.sources[from.Filename] = linesOf(from.Filename)
	}
	mark, lines := crc32.NewIEEE(), u.sources[from.Filename]
	for line := from.Line; line <= u.positions.Position(p.to).Line && line <= len(lines); line++ {
		mark.Write([]byte(strings.TrimSpace(lines[line-1])))
	}
	quote := recorder.Quote
	json := fmt.Sprintf(`{"kind":%s,"file":%s,"line":%d,"mark":%d,"name":%s,"package":%s,"callee":%s,"has_receiver":%t}`,
		quote(p.kind), quote(strings.TrimPrefix(from.Filename, root)), from.Line, mark.Sum32(), quote(p.name), quote(p.module),
		quote(p.callee), p.hasReceiver)
	limit := 10
	if p.kind == "call" || p.kind == "callback" {
		limit = 50
	}
	if p.kind == "call" {
		u.sites = append(u.sites, "site\t"+json)
	}
	u.places = append(u.places, fmt.Sprintf("{JSON: %q, Module: %q, Limit: %d, Written: %#v},", json, p.module, limit, p.written))
	return fmt.Sprintf("&_twPlaces[%d]", len(u.places)-1)
}
