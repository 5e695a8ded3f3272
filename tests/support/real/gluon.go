// Serves IMAP with gluon, and gluon's own stand-in for Proton's API.
//
// Arguments: the IMAP address, a control address, and everybody's password.
// A name sent to the control address becomes a user.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"github.com/ProtonMail/gluon"
	"github.com/ProtonMail/gluon/connector"
	"github.com/ProtonMail/gluon/imap"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func addUser(server *gluon.Server, name string, password []byte) {
	flags := imap.NewFlagSet(imap.FlagSeen, imap.FlagAnswered, imap.FlagFlagged, imap.FlagDeleted)
	api := connector.NewDummy([]string{name}, password, time.Hour, flags, flags, imap.NewFlagSet())
	_, err := server.AddUser(context.Background(), api, password)
	check(err)
	check(api.Sync(context.Background()))
}

func main() {
	server, err := gluon.New(gluon.WithDataDir("/srv/mail"), gluon.WithDatabaseDir("/srv/index"))
	check(err)
	control, err := net.Listen("tcp", os.Args[2])
	check(err)
	listener, err := net.Listen("tcp", os.Args[1])
	check(err)
	check(server.Serve(context.Background(), listener))
	go func() {
		for problem := range server.GetErrorCh() {
			log.Print(problem)
		}
	}()
	for {
		request, err := control.Accept()
		check(err)
		var name string
		_, err = fmt.Fscanln(request, &name)
		check(err)
		addUser(server, name, []byte(os.Args[3]))
		fmt.Fprint(request, "ok")
		request.Close()
	}
}
