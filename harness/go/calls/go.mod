module twinrun

go 1.20
