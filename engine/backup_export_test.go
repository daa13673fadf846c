package engine

import "time"

// SetBackupPatience is for the backups that begin from now on.
func (b *Broker) SetBackupPatience(patience time.Duration) {
	b.backups.mu.Lock()
	defer b.backups.mu.Unlock()
	b.backups.patience = patience
}
