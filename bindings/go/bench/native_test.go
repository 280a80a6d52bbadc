//go:build kandev_cgo

package bench

var jsonGoal, yamlGoal = goal{1, 1}, goal{1, 1}
