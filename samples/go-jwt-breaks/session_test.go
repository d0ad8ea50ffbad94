package session

import (
	"testing"
	"time"
)

func TestUser(t *testing.T) {
	for name, lifetime := range map[string]int64{"fresh": 3600, "expired": -3600} {
		t.Run(name, func(t *testing.T) {
			token, _ := Issue("ada", time.Now().Unix()+lifetime, []byte("key"))
			user, err := User(token, []byte("key"))
			if valid := err == nil && user == "ada"; valid != (lifetime > 0) {
				t.Fatalf("got %q, %v", user, err)
			}
		})
	}
}
