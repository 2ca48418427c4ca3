package socket

import (
	"syscall"
	"unsafe"
)

// recvfrom and sendto skip the file layer that read and write pass through. The socket never blocks, so the calls
// cannot be interrupted, and the scheduler need not be told of them.

func receive(fd uintptr, p []byte, flags int) (int, syscall.Errno) {
	return transfer(syscall.SYS_RECVFROM, fd, p, flags)
}

func send(fd uintptr, p []byte, more bool) (int, syscall.Errno) {
	flags := syscall.MSG_NOSIGNAL
	if more {
		flags |= syscall.MSG_MORE
	}
	return transfer(syscall.SYS_SENDTO, fd, p, flags)
}

func transfer(call, fd uintptr, p []byte, flags int) (int, syscall.Errno) {
	n, _, fault := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), uintptr(flags), 0, 0)
	return max(int(n), 0), fault
}
