// Package session issues and reads signed session tokens.
package session

import "github.com/golang-jwt/jwt/v4"

// Issue returns a token for user that expires at the Unix time given.
func Issue(user string, expires int64, key []byte) (string, error) {
	claims := jwt.StandardClaims{Subject: user, ExpiresAt: expires}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(key)
}

// User returns the user of a valid token.
func User(token string, key []byte) (string, error) {
	var claims jwt.StandardClaims
	_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return key, nil })
	return claims.Subject, err
}
