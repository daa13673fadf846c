package codec

// MaxPartitions is the most that a cluster can have.
const MaxPartitions = 64

// Each partition numbers its messages by itself. Outside it, a number has the partition in its upper bits.
const partitionShift = 56

// InPartition returns what a partition's number is outside it.
func InPartition(partition int, number uint64) uint64 {
	return uint64(partition)<<partitionShift | number
}

// PartitionOf is the reverse of InPartition.
func PartitionOf(number uint64) (partition int, own uint64) {
	return int(number >> partitionShift), number & (1<<partitionShift - 1)
}
