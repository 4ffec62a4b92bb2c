//go:build !race

package testenv

// Race says that the race detector is on, under which tests with much data take less of it.
const Race = false
