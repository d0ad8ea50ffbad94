// Package keys derives stable keys from host names.
package keys

import "github.com/google/uuid"

// For returns the same key for the same host, every time.
func For(host string) string {
	return uuid.NewSHA1(uuid.NameSpaceDNS, []byte(host)).String()
}
