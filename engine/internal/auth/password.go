// Package auth checks passwords. It keeps that work within a bound of CPU and
// memory, and slows down those who guess.
package auth

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"strings"

	"golang.org/x/crypto/argon2"
)

// The cost of argon2id is the least that OWASP recommends. A hash names its own,
// so these can rise.
const (
	memoryKiB = 19 << 10
	passes    = 2
	saltBytes = 16
	keyBytes  = 32

	hashHead = "$argon2id$v=19$m=%d,t=%d,p=1$"
)

// hash returns a password's hash in the PHC string format.
func hash(password string) string {
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // it never fails
	return hashWith(password, salt, memoryKiB, passes)
}

func hashWith(password string, salt []byte, memory, time uint32) string {
	key, encode := argon2.IDKey([]byte(password), salt, time, memory, 1, keyBytes), base64.RawStdEncoding.EncodeToString
	return fmt.Sprintf(hashHead, memory, time) + encode(salt) + "$" + encode(key)
}

func matches(password, hash string) bool {
	var (
		memory, time uint32
		rest         string
	)
	if _, err := fmt.Sscanf(hash, hashHead+"%s", &memory, &time, &rest); err != nil || time == 0 {
		return false
	}
	encodedSalt, _, _ := strings.Cut(rest, "$")
	salt, err := base64.RawStdEncoding.DecodeString(encodedSalt)
	return err == nil && subtle.ConstantTimeCompare([]byte(hashWith(password, salt, memory, time)), []byte(hash)) == 1
}
