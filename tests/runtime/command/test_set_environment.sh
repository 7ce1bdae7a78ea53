#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# 'hybrid-sync set-environment' over an instance's life, in a mount namespace
# with its own /etc and /run, and a stand-in for systemd's environment.
# shellcheck source-path=SCRIPTDIR
. "$(dirname "$0")/../system.sh"

enter_system "$0" "$@"
rm -r /etc/security
mkdir -p /run/{bin,hybrid-sync,systemd/system} /etc/security
cat >/run/bin/systemctl <<'END'
#!/bin/sh
case $1 in
show-environment) cat /run/services ;;
set-environment) echo "$2" >>/run/services ;;
unset-environment) sed -i "/^$2\$/d" /run/services ;;
*) exit 1 ;;
esac
END
chmod +x /run/bin/systemctl
PATH=/run/bin:$PATH
echo LANG=C >/run/services
openmp=OMP_WAIT_POLICY=passivE$'\n'
blas=OPENBLAS_THREAD_TIMEOUT=017

boot() {
    printf '%s\n' "$@" >/etc/hybrid-sync.conf
    expect 0 '' "$hybrid_sync" set-environment
}

# By default nothing is touched, and what the first release wrote for a latency flavor goes.
echo class=latency >/run/hybrid-sync/flavor
expect 0 '' "$hybrid_sync" set-environment
expect 0 '' find /etc -type f -newer /run/services
printf '# From hybrid-sync, for a latency flavor. Settings further down win.\n%s\nA=1\n' \
    "$openmp$blas" >/etc/environment
boot
expect 0 A=1 cat /etc/environment
rm /etc/environment

# The user's file is behind a link, private, and has no last newline.
printf '# Mine\r\nTOKEN="a b"' | tee /run/original >/etc/real
chmod 600 /etc/real
ln -s real /etc/environment
boot pools=sleep
expect 0 "# From hybrid-sync*"$'\n'"$openmp$blas"$'\n'"$(</run/original)" cat /etc/real
expect 0 LANG=C$'\n'"$openmp$blas" cat /run/services
expect 0 600 stat -c %a /etc/real

# Running it again writes nothing.
written=$(stat -c '%i %y' /etc/real /run/services)
boot pools=sleep
expect 0 "$written" stat -c '%i %y' /etc/real /run/services

check_undone() {
    expect 0 '' cmp /run/original /etc/environment
    expect 0 LANG=C cat /run/services
    boot pools=sleep
}
boot pools=spin && check_undone
boot pools=sleep policy=spin && check_undone
boot 'Pools = Sleep ' threads=off && check_undone
expect 0 '' "$hybrid_sync" deactivate && check_undone

# Activating undoes nothing.
expect 0 '*' "$hybrid_sync" activate
expect 0 "*$openmp*" cat /etc/environment

# The user's settings win, wherever they are, and outlive ours.
printf '\nexport KMP_BLOCKTIME=5\n' >>/etc/environment
echo 'OPENBLAS_THREAD_TIMEOUT DEFAULT=30' >/etc/security/pam_env.conf
echo OMP_WAIT_POLICY=active >/run/services
boot pools=sleep
expect 0 "$(</run/original)"$'\nexport KMP_BLOCKTIME=5' cat /etc/environment
expect 0 OMP_WAIT_POLICY=active$'\n'"$blas" cat /run/services
boot pools=spin
expect 0 OMP_WAIT_POLICY=active cat /run/services

# Even those that ask for what ours do.
printf 'OMP_WAIT_POLICY=%s\n' passive Passive PASSIVE | tee /run/original >/etc/environment
boot pools=sleep && boot pools=spin
expect 0 '' cmp /run/original /etc/environment

# A file that cannot be read whole is not rewritten.
printf 'A=1\0B=2' | tee /run/original >/etc/environment
echo pools=sleep >/etc/hybrid-sync.conf
expect 125 '*cannot update /etc/environment*' "$hybrid_sync" set-environment
expect 0 '' cmp /run/original /etc/environment
