module example.com/keys

go 1.21

require github.com/google/uuid v1.5.0
