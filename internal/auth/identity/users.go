package identity

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/spec"
)

const (
	usersFormat = 1
	// UserPrefix begins the group by which a person's certificate names the one credential that it is.
	UserPrefix = "raftup:user:"
	// AdminName stands for Admin among the users.
	AdminName = "admin"
	// MaxUsers keeps their list within the size of one of the API server's match conditions.
	MaxUsers = 500
)

// Users lists the credentials of people that count. The administrator can always make another, so it locks nobody out for good.
type Users struct {
	FormatVersion int `json:"formatVersion"`
	// AdminGroup is empty until the administrator's credential is first replaced.
	AdminGroup string `json:"adminGroup,omitempty"`
	// Shared stays set once there has been another user, whose workloads may outlast them.
	Shared bool   `json:"shared,omitempty"`
	List   []User `json:"users,omitempty"`
}

// User is a person other than the administrator.
type User struct {
	Name string `json:"name"`
	// Role is a ClusterRole, which holds everywhere unless there is a Namespace.
	Role      string    `json:"role"`
	Namespace string    `json:"namespace,omitempty"`
	Expires   time.Time `json:"expires"`
	Group     string    `json:"group,omitempty"`
}

// NewGroup names a new credential.
func NewGroup() string { return UserPrefix + strings.ToLower(rand.Text()[:16]) }

// ValidateUserName refuses colons, and so the names of Kubernetes' own users and raftup's.
func ValidateUserName(name string) error {
	if !regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._@+-]{0,63}$`).MatchString(name) || name == FrontProxy {
		return fmt.Errorf("%q cannot name a user: use up to 64 letters, digits and the signs . _ @ + -", name)
	}
	return nil
}

// Index returns a user's place in the list, or -1.
func (u Users) Index(name string) int {
	return slices.IndexFunc(u.List, func(user User) bool { return user.Name == name })
}

// Alike reports whether two lists let in the same people.
func (u Users) Alike(other Users) bool {
	u.FormatVersion = other.FormatVersion
	return spec.Alike(u, other)
}

// UsersFile holds the Users.
func (d AuthorityDir) UsersFile() string { return d.file("users.json") }

// Users returns an empty list for a cluster that has only ever had its first administrator.
func (d AuthorityDir) Users() (Users, error) {
	users, err := disk.ReadJSON[Users](d.UsersFile(), usersFormat)
	if errors.Is(err, fs.ErrNotExist) {
		return Users{}, nil
	} else if err != nil {
		return Users{}, err
	}
	return *users, nil
}

// SaveUsers is for whoever holds the cluster's lock.
func (d AuthorityDir) SaveUsers(users Users) error {
	users.FormatVersion = usersFormat
	return disk.WriteJSON(d.UsersFile(), users)
}
