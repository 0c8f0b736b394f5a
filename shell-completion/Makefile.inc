# SPDX-License-Identifier: Apache-2.0

dist_completions_DATA = shell-completion/nrt-tracectl shell-completion/nrt-traced
