package console

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"mirapi/internal/seal"
)

const (
	sessionCookie = "mirapi_session"
	sessionLength = 12 * time.Hour
)

// sessions keeps no list: a cookie is its own expiry, sealed with the admin token as its owner. So every admin node
// accepts it, and a new token ends them all.
type sessions struct {
	box   *seal.Box
	token string
	// link is the code of the sign-in link that has not been used yet.
	link atomic.Pointer[string]
}

type session struct {
	Expires time.Time `cbor:"1,keyasint"`
}

func (s *sessions) begin(w http.ResponseWriter, r *http.Request, now time.Time) error {
	sealed, err := seal.Value(s.box, &session{Expires: now.Add(sessionLength)}, []byte(s.token))
	if err == nil {
		setCookie(w, r, base64.RawURLEncoding.EncodeToString(sealed), int(sessionLength.Seconds()))
	}
	return err
}

func (s *sessions) valid(r *http.Request, now time.Time) bool {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return false
	}
	sealed, _ := base64.RawURLEncoding.DecodeString(cookie.Value) // damage fails to open
	opened, err := seal.OpenValue[session](s.box, sealed, []byte(s.token))
	return err == nil && now.Before(opened.Expires)
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name:   sessionCookie,
		Value:  value,
		MaxAge: maxAge,
		// Browsers send a cookie to every port of its host. The path keeps it out of calls through the gateway.
		Path:     root,
		HttpOnly: true,
		// Lax lets a link in an alert open its page. No GET changes anything.
		SameSite: http.SameSiteLaxMode,
		// Behind a proxy that ends TLS, the browser's Origin is what tells.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

// SignInLink returns a link that signs in once, on this node. It replaces any earlier one.
func (c *Console) SignInLink(adminURL string) string {
	code := rand.Text()
	c.sessions.link.Store(&code)
	return adminURL + root + "sign-in?code=" + code
}

// inConsole matches the addresses of the console's pages, and nothing that a browser could read as another site's.
var inConsole = regexp.MustCompile(`^` + root + `[\w/-]*(\?[!-~]*)?$`)

// signInPage asks for the token, and afterwards goes on to next.
func signInPage(next, problem string) page {
	return page{template: "sign-in", status: http.StatusUnauthorized, Title: "Sign in", Problem: problem, Data: next}
}

func (c *Console) signInByToken(w http.ResponseWriter, r *http.Request) {
	next := cmp.Or(inConsole.FindString(r.PostFormValue("next")), root)
	if !seal.Matches(strings.TrimSpace(r.PostFormValue("token")), c.sessions.token) {
		c.write(w, r, signInPage(next, "That is not the admin token."))
		return
	}
	c.enter(w, r, next)
}

func (c *Console) signInByLink(w http.ResponseWriter, r *http.Request) {
	given, code := r.URL.Query().Get("code"), c.sessions.link.Load()
	switch {
	case code != nil && seal.Matches(given, *code) && c.sessions.link.CompareAndSwap(code, nil):
		c.enter(w, r, root)
	case c.sessions.valid(r, time.Now()):
		c.write(w, r, seeOther(root))
	case given == "":
		c.write(w, r, signInPage(root, ""))
	default:
		c.write(w, r, signInPage(root, "That link has been used, or is from an earlier start. Sign in with the token."))
	}
}

func (c *Console) enter(w http.ResponseWriter, r *http.Request, next string) {
	if err := c.sessions.begin(w, r, time.Now()); err != nil {
		c.write(w, r, c.explain(page{}, err))
		return
	}
	c.write(w, r, seeOther(next))
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, "", -1)
	c.write(w, r, seeOther(root))
}
