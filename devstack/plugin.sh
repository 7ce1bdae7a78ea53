#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# DevStack sources this for each of its phases.

for _gpu_sharing_library in nova flavors image tempest; do
    # shellcheck source=/dev/null
    source "$GPU_SHARING_DIR/devstack/lib/$_gpu_sharing_library"
done

if is_service_enabled nova; then
    case "$1 ${2:-}" in
        "stack pre-install")
            gpu_sharing_check_settings
            gpu_sharing_add_tempest_plugin
            ;;
        "stack install")
            echo_summary "Installing nova-gpu-sharing"
            gpu_sharing_install
            gpu_sharing_build_image
            ;;
        "stack post-config")
            echo_summary "Configuring nova-gpu-sharing"
            gpu_sharing_configure
            ;;
        "stack extra")
            gpu_sharing_restore_scheduler
            gpu_sharing_create_flavors
            ;;
        "stack test-config")
            # No sooner, or Tempest would take it for its second image.
            gpu_sharing_upload_image
            gpu_sharing_configure_tempest
            ;;
        unstack*)
            gpu_sharing_unconfigure
            ;;
        clean*)
            gpu_sharing_uninstall
            gpu_sharing_delete_image
            ;;
    esac
fi
