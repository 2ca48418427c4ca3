package jobindex

// hashSet is a Bloom filter of a page's keys and trace ids. With 512 of them, it errs on one other in twenty.
type hashSet [64]uint64

// bitsOf returns two of a set's 4,096 bits. It mixes the hash, since a caller's trace ids may count up.
func bitsOf(hash uint64) (first, second uint64) {
	hash *= 0x9e3779b97f4a7c15
	return hash >> 52, hash >> 40 % 4096
}

// add ignores 0, which stands for no hash.
func (s *hashSet) add(hash uint64) {
	if hash != 0 {
		first, second := bitsOf(hash)
		s[first/64] |= 1 << (first % 64)
		s[second/64] |= 1 << (second % 64)
	}
}

// mayHave is true of 0, and of every hash that has been added.
func (s *hashSet) mayHave(hash uint64) bool {
	first, second := bitsOf(hash)
	return hash == 0 || s[first/64]>>(first%64)&(s[second/64]>>(second%64))&1 != 0
}
