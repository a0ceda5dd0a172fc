// SPDX-License-Identifier: GPL-2.0
// Takes an interrupt's handler away. ntb_msi lends only vectors that have none, and ntb_hw_intel
// requests all of its own.
#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/irqdesc.h>
#include <linux/module.h>

static int release(const char *text, const struct kernel_param *parameter)
{
	struct irq_data *data;
	unsigned int irq;

	if (kstrtouint(text, 0, &irq))
		return -EINVAL;
	data = irq_get_irq_data(irq);
	if (!data || !irq_has_action(irq))
		return -ENOENT;
	free_irq(irq, irq_data_to_desc(data)->action->dev_id);
	return 0;
}

module_param_call(release, release, NULL, NULL, 0200);
MODULE_DESCRIPTION("Frees interrupts for ntb_msi");
MODULE_LICENSE("GPL");
