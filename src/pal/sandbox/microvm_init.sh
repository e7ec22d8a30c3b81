#!/bin/busybox sh
# The first process of a microVM. It runs one command, and prints what came of it.
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
echo '<booted>'

began=$(date +%s)
(cd /workspace && sh /pal/command </dev/null >/pal/out 2>/pal/err)
echo "$? $(($(date +%s) - began))" >/pal/ended
kill -9 -1 2>/dev/null
head -c 4000000 /pal/out >/pal/stdout
head -c 4000000 /pal/err >/pal/stderr

# The line is slow, so a large file that the host already has goes back as its hash, marked by the sticky bit.
find /workspace -type f -exec chmod a-t {} +
find /workspace -type f -size +64 -links 1 -exec sh -c '
  for file; do
    hash=$(sha256sum <"$file" | cut -c1-64)
    if grep -qx "$hash" /pal/known; then echo "$hash" >"$file"; chmod +t "$file"; fi
  done' sh {} +

echo '<result>'
tar -C / -czf - pal/ended pal/stdout pal/stderr workspace 2>/dev/null | base64
echo '</result>'
stty -echo  # It returns only once the line is drained.
reboot -f
