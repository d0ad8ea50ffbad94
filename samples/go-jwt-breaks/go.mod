module example.com/session

go 1.21

require github.com/golang-jwt/jwt/v4 v4.5.2
