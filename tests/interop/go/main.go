// This program checks checkpoints and proofs with Go's sumdb/note and sumdb/tlog. It reads one JSON
// case a line, and prints "ok" or the reason for refusing it.
package main

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A case has either Proof, a tlog-proof, or the two checkpoints and the Hashes between them.
type Case struct {
	Origin   string
	Key      []byte
	Proof    string
	Old, New string
	Hashes   []tlog.Hash
}

func (c Case) open(checkpoint string) (tree tlog.Tree, err error) {
	key, err := note.NewEd25519VerifierKey(c.Origin, ed25519.PublicKey(c.Key))
	if err != nil {
		return tree, err
	}
	verifier, err := note.NewVerifier(key)
	if err != nil {
		return tree, err
	}
	opened, err := note.Open([]byte(checkpoint), note.VerifierList(verifier))
	if err != nil {
		return tree, err
	}
	// tlog.ParseTree takes only the origin of Go's own checksum database.
	lines := strings.Split(opened.Text, "\n")
	if len(lines) != 4 || lines[0] != c.Origin {
		return tree, errors.New("not a checkpoint of this log")
	}
	if tree.N, err = strconv.ParseInt(lines[1], 10, 64); err != nil {
		return tree, err
	}
	tree.Hash, err = tlog.ParseHash(lines[2])
	return tree, err
}

func (c Case) checkInclusion() error {
	top, checkpoint, _ := strings.Cut(c.Proof, "\n\n")
	lines := strings.Split(top, "\n")
	if len(lines) < 3 || lines[0] != "c2sp.org/tlog-proof@v1" {
		return errors.New("not a tlog-proof")
	}
	entry, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(lines[1], "extra "))
	if err != nil {
		return err
	}
	index, err := strconv.ParseInt(strings.TrimPrefix(lines[2], "index "), 10, 64)
	if err != nil {
		return err
	}
	var path tlog.RecordProof
	for _, line := range lines[3:] {
		hash, err := tlog.ParseHash(line)
		if err != nil {
			return err
		}
		path = append(path, hash)
	}
	tree, err := c.open(checkpoint)
	if err != nil {
		return err
	}
	return tlog.CheckRecord(path, tree.N, tree.Hash, index, tlog.RecordHash(entry))
}

func (c Case) checkConsistency() error {
	older, err := c.open(c.Old)
	if err != nil {
		return err
	}
	newer, err := c.open(c.New)
	if err != nil {
		return err
	}
	return tlog.CheckTree(c.Hashes, newer.N, newer.Hash, older.N, older.Hash)
}

func main() {
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var c Case
		if err := input.Decode(&c); err != nil {
			log.Fatal(err)
		}
		check := c.checkConsistency
		if c.Proof != "" {
			check = c.checkInclusion
		}
		if err := check(); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println("ok")
		}
	}
}
