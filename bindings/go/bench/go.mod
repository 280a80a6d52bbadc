module kandev-workflow/bench

go 1.24

require (
	gopkg.in/yaml.v3 v3.0.1
	kandev-workflow/kandev v0.0.0
)

replace kandev-workflow/kandev => ../
