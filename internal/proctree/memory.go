package proctree

import "github.com/shirou/gopsutil/v4/process"

// Memory returns the resident bytes of a process and its descendants, as far as they can be read.
func Memory(pid int) uint64 { return memory(&process.Process{Pid: int32(pid)}) }

func memory(p *process.Process) (bytes uint64) {
	if info, err := p.MemoryInfo(); err == nil {
		bytes = info.RSS
	}
	children, _ := p.Children() // it may have ended just now
	for _, child := range children {
		bytes += memory(child)
	}
	return bytes
}
