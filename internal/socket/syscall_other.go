//go:build !linux

package socket

import "syscall"

func receive(fd uintptr, p []byte, flags int) (int, syscall.Errno) {
	return uninterrupted(func() (int, error) {
		n, _, err := syscall.Recvfrom(int(fd), p, flags)
		return n, err
	})
}

func send(fd uintptr, p []byte, _ bool) (int, syscall.Errno) {
	return uninterrupted(func() (int, error) { return syscall.Write(int(fd), p) })
}

func uninterrupted(call func() (int, error)) (int, syscall.Errno) {
	for {
		n, err := call()
		if fault, _ := err.(syscall.Errno); fault != syscall.EINTR { //nolint:errorlint // syscall returns it bare
			return max(n, 0), fault
		}
	}
}
