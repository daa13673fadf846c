package licence

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"
)

const (
	publicBlock  = "PUBLIC KEY"
	privateBlock = "PRIVATE KEY"
)

// NewKeys returns the PEM files of a new pair of keys, as PKIX and PKCS #8.
func NewKeys() (publicPEM, privatePEM []byte, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	publicDER, publicErr := x509.MarshalPKIXPublicKey(public)
	privateDER, privateErr := x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: publicBlock, Bytes: publicDER}),
		pem.EncodeToMemory(&pem.Block{Type: privateBlock, Bytes: privateDER}), errors.Join(publicErr, privateErr)
}

// ReadPublicKey reads the key that verifies licences from a PEM file.
func ReadPublicKey(path string) (ed25519.PublicKey, error) {
	return readKey[ed25519.PublicKey](path, publicBlock, x509.ParsePKIXPublicKey)
}

// ReadPrivateKey reads the key that signs licences from a PEM file.
func ReadPrivateKey(path string) (ed25519.PrivateKey, error) {
	return readKey[ed25519.PrivateKey](path, privateBlock, x509.ParsePKCS8PrivateKey)
}

func readKey[K ed25519.PublicKey | ed25519.PrivateKey](path, blockType string, parse func(der []byte) (any, error)) (K, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the licence key: %w", err)
	}
	wanted := strings.ToLower(blockType)
	block, _ := pem.Decode([]byte(plainText(text)))
	if block == nil {
		return nil, fmt.Errorf("%s does not hold a whole %s in PEM form", path, wanted)
	}
	if block.Type == "ENCRYPTED "+blockType {
		return nil, fmt.Errorf("%s has a passphrase; 'openssl pkey -in %[1]s' prints the key without it", path)
	}
	if block.Type != blockType {
		return nil, fmt.Errorf("%s holds a %s, where the %s is needed", path, strings.ToLower(block.Type), wanted)
	}
	parsed, err := parse(block.Bytes)
	key, isEd25519 := parsed.(K)
	if err != nil || !isEd25519 {
		return nil, fmt.Errorf("%s does not hold an Ed25519 %s", path, wanted)
	}
	return key, nil
}
