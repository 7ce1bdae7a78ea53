#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Usage: devstack_phases.sh stack|unstack|clean
#
# The steps of DevStack's script of that name that bear on the plugin, in its
# order and with its own functions. Services are noted, not started. Run it
# only in a copy of the machine: it writes in /etc.
# shellcheck disable=SC1090,SC1091,SC2016,SC2034
set -o errexit

TOP_DIR=/opt/stack/devstack
FILES=$TOP_DIR/files
source $TOP_DIR/functions
GetDistro
rm -f $TOP_DIR/.localrc.auto
extract_localrc_section $TOP_DIR/{local.conf,localrc,.localrc.auto}
source $TOP_DIR/stackrc
disable_negated_services
run_phase override_defaults
for library in database rpc_backend apache tls keystone glance nova placement \
    cinder neutron; do
    source $TOP_DIR/lib/$library
done
run_phase source

function run_process { echo "started $1"; }
function restart_process { echo "restarted $1"; }
function rpc_backend_add_vhost { :; }
function write_uwsgi_config { :; }

if [[ $1 != stack ]]; then
    run_plugins "$1"
    exit
fi

initialize_database_backends
async_init
run_plugins stack pre-install
sudo install -d "$NOVA_CONF_DIR"
configure_rootwrap nova
create_nova_conf
iniset "$NOVA_CONF" DEFAULT compute_driver libvirt.LibvirtDriver
if is_service_enabled placement; then
    configure_placement
fi
run_plugins stack install
run_plugins stack post-config
merge_config_group $TOP_DIR/local.conf post-config
if is_service_enabled n-cpu; then
    start_nova_compute
fi
run_plugins stack extra
run_plugins stack test-config
echo "TEMPEST_PLUGINS=$TEMPEST_PLUGINS"
