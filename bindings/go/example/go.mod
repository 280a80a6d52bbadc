module kandev-workflow/example

go 1.24

require (
	github.com/mattn/go-sqlite3 v1.14.55
	kandev-workflow/kandev v0.0.0
)

replace kandev-workflow/kandev => ../
