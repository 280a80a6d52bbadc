//go:build kandev_cgo

package bench

const jsonGoal, yamlGoal = 1, 1
