package checkpoint

import (
	"encoding/binary"
	"hash/crc32"
	"os"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

// No op lists a checkpoint's keys, and the C API's reader aborts on a damaged entry.
// The index is a LevelDB table, uncompressed: blocks of entries, each block followed
// by a type and a checksum, and a footer that locates the block which locates the others.
const (
	footerSize  = 48
	trailerSize = 5
	tableMagic  = 0xdb4775248b80fb57
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// listKeys returns the keys of a checkpoint.
func listKeys(prefix string) (map[string]bool, error) {
	table, err := os.ReadFile(prefix + indexSuffix)
	if err != nil {
		return nil, err
	}
	keys := map[string]bool{}
	if !eachKey(table, func(key []byte) { keys[string(key)] = true }) {
		return nil, errs.Statusf(errs.DataLoss, "%s is truncated or damaged, or is not a checkpoint's index", prefix+indexSuffix)
	}
	return keys, nil
}

// eachKey reports whether the table is sound.
func eachKey(table []byte, visit func(key []byte)) bool {
	if len(table) < footerSize || binary.LittleEndian.Uint64(table[len(table)-8:]) != tableMagic {
		return false
	}
	var unusedBlock [2]uint64
	location, ok := readNumbers(table[len(table)-footerSize:], unusedBlock[:])
	return ok && eachEntry(table, location, func(_, location []byte) bool {
		return eachEntry(table, location, func(key, _ []byte) bool {
			visit(key)
			return true
		})
	})
}

// eachEntry visits the block at a location, and reports whether it and every visit were sound.
func eachEntry(table, location []byte, visit func(key, value []byte) bool) bool {
	entries, ok := entriesAt(table, location)
	var key []byte
	for ok && len(entries) > 0 {
		var sizes [3]uint64
		entries, ok = readNumbers(entries, sizes[:])
		shared, fresh, value := sizes[0], sizes[1], sizes[2] // a key starts as the one before it does
		if !ok || shared > uint64(len(key)) || fresh > uint64(len(entries)) || value > uint64(len(entries))-fresh {
			return false
		}
		key = append(key[:shared], entries[:fresh]...)
		ok = visit(key, entries[fresh:fresh+value])
		entries = entries[fresh+value:]
	}
	return ok
}

// entriesAt checks a block, and cuts off the offsets at its end, which are for searching.
func entriesAt(table, location []byte) (_ []byte, ok bool) {
	var at [2]uint64
	_, ok = readNumbers(location, at[:])
	start, size, room := at[0], at[1], uint64(len(table)-trailerSize)
	if !ok || size < 4 || start > room || size > room-start {
		return nil, false
	}
	block, trailer := table[start:start+size], table[start+size:]
	sum := crc32.Checksum(table[start:start+size+1], castagnoli)
	const maskDelta = 0xa282ead8
	if trailer[0] != 0 || binary.LittleEndian.Uint32(trailer[1:]) != (sum>>15|sum<<17)+maskDelta {
		return nil, false
	}
	offsets := 4 * (uint64(binary.LittleEndian.Uint32(block[size-4:])) + 1)
	if offsets > size {
		return nil, false
	}
	return block[:size-offsets], true
}

func readNumbers(data []byte, numbers []uint64) (rest []byte, ok bool) {
	for i := range numbers {
		var size int
		if numbers[i], size = binary.Uvarint(data); size <= 0 {
			return nil, false
		}
		data = data[size:]
	}
	return data, true
}
