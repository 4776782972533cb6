package keystore

// The plain format, for tests.
var (
	Encode = encode
	Decode = decode
)
