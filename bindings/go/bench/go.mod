module kandev-workflow/bench

go 1.24.0

require (
	gopkg.in/yaml.v3 v3.0.1
	kandev-workflow/kandev v0.0.0
)

require (
	github.com/tetratelabs/wazero v1.11.0 // indirect
	golang.org/x/sys v0.38.0 // indirect
)

replace kandev-workflow/kandev => ../
