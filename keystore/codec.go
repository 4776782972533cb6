package keystore

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// MinSecretLength is the fewest bytes that a secret may have. A secret is not
// stretched, so it must be random: a password will not do.
const MinSecretLength = 32

// A sealed record is a label, then a random nonce, then the AES-256-GCM ciphertext
// of the whole record, with its ID as associated data. The label is the format
// version, then a mark derived from the secret, which tells a wrong secret from damage.
const (
	markSize  = 4
	labelSize = 1 + markSize
	keySize   = 32
)

// Codec seals records for storage and opens them again. It is safe for concurrent use.
type Codec struct {
	keys []sealKey // the current secret first
}

type sealKey struct {
	label []byte
	aead  cipher.AEAD
}

// NewCodec returns a codec that seals with secret, and opens what secret or one
// of the older secrets sealed. White space around a secret is ignored.
func NewCodec(secret string, older ...string) (*Codec, error) {
	c := new(Codec)
	for i, s := range append([]string{secret}, older...) {
		key, err := deriveKey(strings.TrimSpace(s))
		if err != nil && i > 0 {
			return nil, fmt.Errorf("keystore: older secret %d: %w", i, err)
		} else if err != nil {
			return nil, fmt.Errorf("keystore: %w", err)
		}
		c.keys = append(c.keys, key)
	}
	return c, nil
}

func deriveKey(secret string) (sealKey, error) {
	if len(secret) < MinSecretLength {
		return sealKey{}, fmt.Errorf("the secret is too short: it has %d bytes and needs %d random ones; make one with \"saferetry secret\"",
			len(secret), MinSecretLength)
	}
	derived, err := hkdf.Key(sha256.New, []byte(secret), nil, "saferetry record 1", keySize+markSize)
	if err != nil {
		return sealKey{}, err
	}
	block, err := aes.NewCipher(derived[:keySize])
	if err != nil {
		return sealKey{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return sealKey{label: append([]byte{formatVersion}, derived[keySize:]...), aead: aead}, err
}

// Seal returns all of r, encrypted and bound to r.ID.
func (c *Codec) Seal(r Record) []byte { return c.AppendSeal(nil, &r) }

// AppendSeal is [Codec.Seal] for a store that reuses its buffers: it appends to dst.
func (c *Codec) AppendSeal(dst []byte, r *Record) []byte {
	key := c.keys[0]
	dst = append(slices.Grow(dst, labelSize+sizeHint(r)+key.aead.Overhead()), key.label...)
	start := len(dst)
	dst = encode(dst, r)
	return key.aead.Seal(dst[:start], nil, dst[start:], []byte(r.ID))
}

// Open returns the record that Seal sealed under this ID. Its errors match
// ErrWrongSecret, ErrNewerFormat or ErrDamaged.
func (c *Codec) Open(id string, sealed []byte) (Record, error) {
	r, err := c.open(id, sealed)
	if err != nil {
		return Record{}, fmt.Errorf("open operation %q: %w", id, err)
	}
	return r, nil
}

func (c *Codec) open(id string, sealed []byte) (Record, error) {
	switch {
	case len(sealed) <= labelSize || sealed[0] == 0:
		return Record{}, ErrDamaged
	case sealed[0] > formatVersion:
		return Record{}, ErrNewerFormat
	}
	for _, key := range c.keys {
		if !bytes.HasPrefix(sealed, key.label) {
			continue
		}
		plain, err := key.aead.Open(nil, nil, sealed[labelSize:], []byte(id))
		if err != nil {
			return Record{}, ErrDamaged
		}
		return decode(id, plain)
	}
	return Record{}, ErrWrongSecret
}

// Labels returns, for each secret, the bytes that start every record sealed with
// it; the current secret is first. A label is not secret.
func (c *Codec) Labels() [][]byte {
	labels := make([][]byte, len(c.keys))
	for i, key := range c.keys {
		labels[i] = bytes.Clone(key.label)
	}
	return labels
}
