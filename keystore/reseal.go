package keystore

// ResealResult counts what a durable store's Reseal did. The older secrets can be
// dropped once a whole run ends with no record Unreadable or Held, provided that
// nothing still seals with them, not even a transaction that is yet to commit.
type ResealResult struct {
	Examined   int // records looked at
	Resealed   int // records moved from an older secret to the current one
	Unreadable int // records left alone: damaged, or sealed with a secret that was not supplied
	Held       int // records left alone because an open transaction holds them: run again
}
