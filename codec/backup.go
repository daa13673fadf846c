package codec

const (
	// BackupPartBytes is the size of each part of a backup but the last.
	BackupPartBytes = 256 << 10
	// MaxBackupReads is how many parts may have been asked for and not yet sent.
	MaxBackupReads = 16
)

// BackupInfo describes a backup that has begun.
type BackupInfo struct {
	// Bytes is the size of all its parts.
	Bytes int64 `json:"bytes"`
}

// Chunk is bytes in the answer to an Admin request.
type Chunk struct {
	Token uint32
	Data  []byte
}

// Append appends as many frames as the data needs.
func (c Chunk) Append(dst []byte) []byte {
	for ; len(c.Data) > partBytes; c.Data = c.Data[partBytes:] {
		dst = begin(dst, TypeChunk).u32(c.Token).bytes(c.Data[:partBytes]).end(dst)
	}
	return begin(dst, TypeChunk).u32(c.Token).bytes(c.Data).end(dst)
}

// ParseChunk parses a CHUNK frame.
func ParseChunk(f Frame) (Chunk, error) {
	r := read(f)
	return Chunk{r.u32(), r.remainder()}, r.done("CHUNK")
}
