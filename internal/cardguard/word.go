package cardguard

import (
	"encoding/binary"
	"math/bits"
)

// These tests take eight bytes at once, as a little-endian word. An XOR with zeros turns the digits into 0 to 9.
const (
	wordSize = 8
	eachByte = 0x0101010101010101
	zeros    = '0' * eachByte
	topBits  = 0x80 * eachByte
)

func wordAt(text []byte) uint64 { return binary.LittleEndian.Uint64(text) }

// digitBits has the top bit of each byte set if the byte is a digit.
func digitBits(word uint64) uint64 {
	word ^= zeros
	return topBits &^ ((word&^topBits + 118*eachByte) | word)
}

// leadingDigits counts the digits that word starts with. Only 0 to 9 stay below the top bit when 118 is added.
func leadingDigits(word uint64) int {
	word ^= zeros
	return bits.TrailingZeros64(((word+118*eachByte)|word)&topBits) / 8
}

// startsWithFourDigits is leadingDigits(word) >= 4 on half the word, which is quicker in the loop over a row.
func startsWithFourDigits(word uint64) bool {
	values := uint32(word ^ zeros)
	return ((values+118*0x01010101)|values)&0x80808080 == 0
}

// valueOfFour returns the number that four bytes of 0 to 9 spell.
func valueOfFour(values uint32) uint32 {
	hundreds := (values*10 + values>>8) & 0x00ff00ff
	return hundreds * (100<<16 + 1) >> 16
}
