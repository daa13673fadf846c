package main

import (
	"encoding/json"
	"log"
	"os"
	"strconv"
)

// Some trials start this program again, with one of these as its first argument.
const (
	storageLoadRole   = "storage-load"   // BROKER ADDRESS MESSAGES
	countedBrokerRole = "counted-broker" // ADDRESS MONITOR CONFIG
)

// playRole does not return if the program was started for a role.
func playRole() {
	const words = 5
	if len(os.Args) != words {
		return
	}
	var err error
	switch role, arguments := os.Args[1], os.Args[2:]; role {
	case storageLoadRole:
		var messages int
		if messages, err = strconv.Atoi(arguments[2]); err == nil {
			err = storageLoad(brokers[brokerName(arguments[0])].driver(arguments[1]), messages, os.Stdin, json.NewEncoder(os.Stdout))
		}
	case countedBrokerRole:
		err = countedBroker(arguments[0], arguments[1], arguments[2])
	default:
		return
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}
