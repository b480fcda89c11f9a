#!/usr/bin/env bash
# Writes the access tests' certificates to the current folder.
#
# usage: certificates.sh OPENSSL
set -euo pipefail
openssl=$1

key() { "$openssl" ecparam -genkey -name "$2" -out "$1.key"; }

authority() {
  key "$1" "$2"
  "$openssl" req -x509 -key "$1.key" -subj "/CN=$1" -out "$1.crt" "${@:3}"
}

# issue NAME CURVE AUTHORITY [EXTENSION], where no extension means X.509 v1
issue() {
  local sign=(-CA "$3.crt" -CAkey "$3.key" -set_serial "$RANDOM" -out "$1.crt")
  key "$1" "$2"
  "$openssl" req -new -key "$1.key" -subj "/CN=$1" -out "$1.csr"
  if (($# > 3)); then
    "$openssl" x509 -req -in "$1.csr" "${sign[@]}" -extfile <(echo "$4")
  elif [[ $("$openssl" req -help 2>&1) == *-x509v1* ]]; then
    "$openssl" req -x509v1 -config /dev/null -in "$1.csr" "${sign[@]}"
  else
    "$openssl" x509 -req -in "$1.csr" "${sign[@]}"
  fi
}

authority ca prime256v1
authority other-ca prime256v1
authority self-signed prime256v1 -addext subjectAltName=IP:127.0.0.1
authority p521-ca secp521r1
issue server prime256v1 ca subjectAltName=IP:127.0.0.1,DNS:cluster.test
issue p521-server prime256v1 p521-ca subjectAltName=IP:127.0.0.1
issue v1-server prime256v1 ca
issue alice prime256v1 ca extendedKeyUsage=clientAuth
issue p521-client secp521r1 ca extendedKeyUsage=clientAuth
issue microk8s prime256v1 ca
[[ $("$openssl" x509 -in microk8s.crt -noout -text) == *"Version: 1 "* ]]
